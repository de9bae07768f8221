(** * Checking neighbours and their vote from the rows within the K-th distance

    [close] lists the eligible rows that are no farther than the last neighbour. No other row can
    be a neighbour under any choice among tied rows, so no other row is looked at. *)

From KNN Require Export Measure WeightedContest.
Local Open Scope Q_scope.

Definition precedes (key : nat -> Q) (i j : nat) : bool :=
  let a := key i in let b := key j in Qle_bool a b && (is_below a b || (i <? j)%nat).

Definition are_first (key : nat -> Q) (close rows : list nat) : bool :=
  let in_close := count close in
  let in_rows := count rows in
  let farthest := last rows 0%nat in
  forallb (fun ordered => ordered) (map2 (precedes key) rows (tl rows)) &&
  forallb (fun i => 0 <? in_close i)%nat rows &&
  forallb (fun j => (0 <? in_rows j)%nat || precedes key farthest j) close.

Definition totals (class_of : nat -> label) (weight : nat -> Q) (near : list nat) : label -> Q :=
  let voters := group class_of near in cached (fun c => fold_right Qplus 0 (map weight (voters c))).

Definition wins (class_of : nat -> label) (weight : nat -> Q) (rows : list nat)
    (outcome : option label) : bool :=
  is_forced_outcome (totals class_of weight rows) 0 (distinct (map class_of rows)) [] 0 outcome.

Definition always_wins (key : nat -> Q) (class_of : nat -> label) (weight : nat -> Q)
    (close rows : list nat) (outcome : option label) : bool :=
  let farthest := last rows 0%nat in
  let edge := key farthest in
  let inside := filter (fun i => is_below (key i) edge) close in
  let tied := filter (fun i => Qle_bool edge (key i)) close in
  is_forced_outcome (totals class_of weight inside) (weight farthest) (distinct (map class_of close))
    (map class_of tied) (length rows - length inside) outcome.

Definition check_vote (m : metric) (key : nat -> Q) (class_of : nat -> label) (close rows : list nat)
    (v : vote) : bool :=
  let check weight outcome determined :=
    wins class_of weight rows outcome &&
    Bool.eqb determined (always_wins key class_of weight close rows outcome) in
  match v with
  | Uniform outcome determined counts =>
      let stated := lookup counts in
      let voters := map class_of rows in
      let actual := count voters in
      check (fun _ => 1) outcome determined &&
      forallb (fun c => stated c =? Z.of_nat (actual c))%Z (map fst counts ++ voters)
  | Weighted outcome determined =>
      has_rational_weights m && check (reciprocal_weight key rows) outcome determined
  | Unstated => true
  end.

(** ** Lists *)

Lemma the_rest : forall part whole : list nat, NoDup part -> incl part whole ->
  exists rest, Permutation whole (part ++ rest).
Proof.
  intros part whole Hpart%no_repeats_spec Hincl. apply complete_bag. intros x.
  unfold no_repeats in Hpart. rewrite forallb_forall in Hpart.
  specialize (Hpart x). specialize (Hincl x). rewrite Nat.eqb_eq, !count_pos in *. lia.
Qed.

Lemma no_dup_app (a b : list nat) :
  NoDup (a ++ b) <-> NoDup a /\ NoDup b /\ forall x, In x a -> ~ In x b.
Proof.
  induction a as [| h a IH]; simpl; [intuition constructor |].
  rewrite !NoDup_cons_iff, IH, in_app_iff. intuition (subst; eauto).
Qed.

Lemma last_in (l : list nat) : l <> [] -> In (last l 0%nat) l.
Proof. intros H. rewrite (app_removelast_last 0%nat H) at 2. auto with datatypes. Qed.

(** ** Total weights *)

Section Totals.
  Variable class_of : nat -> label.
  Notation total := (total_weight class_of).

  Lemma total_cons weight i l c :
    total weight (i :: l) c == (if (c =? class_of i)%nat then weight i else 0) + total weight l c.
  Proof. unfold total_weight. simpl. destruct (c =? class_of i)%nat; simpl; ring. Qed.

  Lemma total_perm weight a b c : Permutation a b -> total weight a c == total weight b c.
  Proof. induction 1; rewrite ?total_cons; lra. Qed.

  Lemma total_ext f g l c : (forall i, f i == g i) -> total f l c == total g l c.
  Proof.
    intros H. induction l as [| i l]; [easy |]. rewrite !total_cons. specialize (H i).
    destruct (c =? class_of i)%nat; lra.
  Qed.

  Lemma total_nonnegative weight l c : (forall i, 0 <= weight i) -> 0 <= total weight l c.
  Proof.
    intros H. induction l as [| i l]; [easy |]. rewrite total_cons. specialize (H i).
    destruct (c =? class_of i)%nat; lra.
  Qed.

  Lemma total_absent weight l c : ~ In c (map class_of l) -> total weight l c == 0.
  Proof.
    induction l as [| i l IH]; [easy |]. simpl. intros H. rewrite total_cons, IH by tauto.
    destruct (Nat.eqb_spec c (class_of i)); [intuition congruence | easy].
  Qed.

  Lemma total_with_seats weight w inside c : forall picked, (forall i, In i picked -> weight i == w) ->
    total weight (picked ++ inside) c ==
    with_seats (total weight inside) w c (count (map class_of picked) c).
  Proof.
    unfold with_seats. induction picked as [| i l IH]; intros H; [simpl; ring |]. cbn [app map].
    rewrite total_cons, IH, count_cons, Nat2Z.inj_add, <- Qinv_plus_distr by auto with datatypes.
    destruct (c =? class_of i)%nat; [rewrite H by now left |]; simpl; ring.
  Qed.

  Lemma weighted_vote_ext outcome f g :
    (forall c, f c == g c) -> IsWeightedVote outcome f <-> IsWeightedVote outcome g.
  Proof. intros H. destruct outcome; unfold IsWeightedVote, Outweighs; now setoid_rewrite H. Qed.

  Lemma uniform_vote outcome near :
    IsVote outcome (map class_of near) <-> IsWeightedVote outcome (total (fun _ => 1) near).
  Proof.
    rewrite (weighted_vote_ext _ _ (fun c => Z.of_nat (count (map class_of near) c) # 1)).
    - assert (H : forall c, IsPlurality c (map class_of near) <->
                           Outweighs (fun c => Z.of_nat (count (map class_of near) c) # 1) c).
      { intros c. rewrite plurality_by_counts. unfold Outweighs, Qlt. simpl.
        split; intros H d ?%H; lia. }
      destruct outcome; simpl; now setoid_rewrite H.
    - intros c. rewrite <- (app_nil_r near) at 1. rewrite (total_with_seats _ 1) by easy.
      unfold with_seats, total_weight. simpl. ring.
  Qed.

  Lemma wins_spec weight rows outcome : (forall i, 0 <= weight i) ->
    wins class_of weight rows outcome = true <-> IsWeightedVote outcome (total weight rows).
  Proof.
    intros Hweight. unfold wins. change (totals class_of weight rows) with (total weight rows).
    rewrite is_forced_outcome_spec; auto using total_nonnegative; [| easy |].
    - assert (E : forall chosen, IsWeightedVote outcome (total weight rows) <->
        IsWeightedVote outcome (fun c => with_seats (total weight rows) 0 c (count chosen c)))
        by (intros; apply weighted_vote_ext; intros; unfold with_seats; ring).
      split; intros H; [now apply (E []), H | intros; now apply E].
    - intros c Hc. unfold distinct in Hc. rewrite nodup_In in Hc. auto using total_absent.
  Qed.
End Totals.

(** ** [key] is computed, and equals the true score *)

Section Keys.
  Variables (key truth : nat -> Q) (class_of : nat -> label).
  Hypothesis key_is_true : forall i, key i == truth i.
  Notation Before := (Precedes truth).

  Lemma precedes_spec i j : precedes key i j = true <-> Before i j.
  Proof.
    unfold precedes, Precedes.
    rewrite andb_true_iff, orb_true_iff, is_below_spec, Qle_bool_iff, Nat.ltb_lt, !key_is_true.
    split; [intros [? [| ]]; [| destruct (Qlt_le_dec (truth i) (truth j))] | intros [| []]];
      auto; solve [right; split; [lra | easy] | split; [lra | auto]].
  Qed.

  Lemma precedes_le i j : Before i j -> truth i <= truth j.
  Proof. intros [| []]; lra. Qed.

  Lemma precedes_trans i j k : Before i j -> Before j k -> Before i k.
  Proof. intros [| []] [| []]; solve [left; lra | right; split; [lra | lia]]. Qed.

  Lemma precedes_irreflexive i : ~ Before i i.
  Proof. intros [| []]; [lra | lia]. Qed.

  Lemma in_order rows :
    forallb (fun b => b) (map2 (precedes key) rows (tl rows)) = true <-> StronglySorted Before rows.
  Proof.
    transitivity (Sorted Before rows);
      [| split; [apply Sorted_StronglySorted; exact precedes_trans | apply StronglySorted_Sorted]].
    induction rows as [| i [| j rows] IH]; [split; auto.. |].
    change (precedes key i j && forallb (fun b => b) (map2 (precedes key) (j :: rows) rows) = true
            <-> Sorted Before (i :: j :: rows)).
    rewrite andb_true_iff, precedes_spec. simpl tl in IH. rewrite IH.
    split; [intros []; auto | now intros [? ?%HdRel_inv]%Sorted_inv].
  Qed.

  Lemma last_is_farthest rows i :
    StronglySorted Before rows -> In i rows -> i = last rows 0%nat \/ Before i (last rows 0%nat).
  Proof.
    induction 1 as [| h [| j rows] _ IH Hh]; [easy | simpl; intuition |].
    change (last (h :: j :: rows) 0%nat) with (last (j :: rows) 0%nat).
    intros [<- | ?]; [right | auto]. rewrite Forall_forall in Hh. now apply Hh, last_in.
  Qed.

  Lemma sorted_no_dup rows : StronglySorted Before rows -> NoDup rows.
  Proof.
    induction 1 as [| h rows _ ? Hh]; constructor; [| easy]. rewrite Forall_forall in Hh.
    now intros ?%Hh%precedes_irreflexive.
  Qed.

  Variables (eligible close rows : list nat).
  Notation farthest := (last rows 0%nat).
  Notation K := (length rows).
  Hypothesis some_rows : rows <> [].
  Hypothesis close_spec : forall i, In i close <-> In i eligible /\ truth i <= truth farthest.

  Lemma rows_within_edge i : StronglySorted Before rows -> In i rows -> truth i <= truth farthest.
  Proof. intros H [-> | ?%precedes_le]%(last_is_farthest _ _ H); lra. Qed.

  Lemma are_first_spec : are_first key close rows = true <-> AreFirst truth eligible rows.
  Proof.
    unfold are_first, AreFirst. rewrite !andb_true_iff, in_order, !forallb_forall, and_assoc.
    setoid_rewrite orb_true_iff. setoid_rewrite Nat.ltb_lt. setoid_rewrite <- count_pos.
    setoid_rewrite precedes_spec. setoid_rewrite close_spec.
    split; intros (Hsorted & Hin & Hrest); (split; [easy | split]).
    - now intros i ?%Hin.
    - intros i j Hi Hj Hout. assert (Before farthest j).
      { destruct (Qlt_le_dec (truth farthest) (truth j)); [now left | now destruct (Hrest j)]. }
      destruct (last_is_farthest _ _ Hsorted Hi) as [-> |]; eauto using precedes_trans.
    - auto using rows_within_edge.
    - intros j [Hj _]. destruct (in_dec Nat.eq_dec j rows); auto using last_in.
  Qed.

  Hypothesis eligible_distinct : NoDup eligible.
  Hypothesis close_distinct : NoDup close.
  Hypothesis rows_are_first : AreFirst truth eligible rows.
  Notation Nearest := (AreNearest truth class_of K eligible).
  Notation inside := (filter (fun i => is_below (key i) (key farthest))).
  Notation tied := (filter (fun i => Qle_bool (key farthest) (key i))).

  Let rows_distinct : NoDup rows := sorted_no_dup _ (proj1 rows_are_first).

  Lemma nearest_by_members near : Nearest near <->
    length near = K /\ NoDup near /\ incl near eligible /\
    forall a b, In a near -> In b eligible -> ~ In b near -> truth a <= truth b.
  Proof.
    unfold AreNearest, IsNearestBy. rewrite !map_length, Nat.min_l
      by (apply NoDup_incl_length; [exact rows_distinct | apply rows_are_first]).
    apply and_iff_compat_l. split.
    - intros (far & Hsplit%(Permutation_map fst) & Hle).
      rewrite map_app, !map_map, !map_id in Hsplit.
      split; [now apply Permutation_NoDup, no_dup_app in Hsplit |].
      split; [intros a; now apply in_left_part with (1 := Hsplit) |].
      intros a b Ha Hb Hout. rewrite Hsplit in Hb.
      apply in_app_or in Hb as [| (r & <- & Hr)%in_map_iff]; [easy |].
      apply (Hle (a, class_of a) r); [now apply (in_map (fun i => (i, class_of i))) | easy].
    - intros (Hnear & Hincl & Hle). destruct (the_rest _ _ Hnear Hincl) as [far Hsplit].
      exists (map (fun i => (i, class_of i)) far). split; [now rewrite Hsplit, map_app |].
      pose proof (Permutation_NoDup Hsplit eligible_distinct) as (_ & _ & Happart)%no_dup_app.
      intros ? ? (a & <- & Ha)%in_map_iff (b & <- & Hb)%in_map_iff.
      apply Hle; [easy | now apply in_right_part with (1 := Hsplit) | now intros ?%Happart].
  Qed.

  Lemma first_rows_are_nearest : Nearest rows.
  Proof.
    apply nearest_by_members. pose proof rows_are_first as (_ & ? & ?). auto 6 using precedes_le.
  Qed.

  Lemma in_inside l i : In i (inside l) <-> In i l /\ truth i < truth farthest.
  Proof. now rewrite filter_In, is_below_spec, !key_is_true. Qed.

  Lemma in_tied l i : In i (tied l) <-> In i l /\ truth farthest <= truth i.
  Proof. now rewrite filter_In, Qle_bool_iff, !key_is_true. Qed.

  Lemma tied_and_inside l : Permutation l (tied l ++ inside l).
  Proof.
    unfold is_below. induction l as [| i l IH]; [easy |]. simpl. rewrite IH at 1.
    destruct (Qle_bool _ (key i)); simpl; [easy | apply Permutation_middle].
  Qed.

  Lemma rows_are_close : incl rows close.
  Proof. pose proof rows_are_first as (? & ? & _). intros i Hi. apply close_spec. auto using rows_within_edge. Qed.

  Lemma few_inside : (length (inside close) < K)%nat.
  Proof.
    apply (NoDup_incl_length (l := farthest :: inside close)).
    - constructor; [rewrite in_inside; lra | now apply NoDup_filter].
    - intros i [<- | [[Hi _]%close_spec ?]%in_inside]; [now apply last_in |].
      destruct (in_dec Nat.eq_dec i rows) as [| Hout]; [easy |].
      apply (proj2 (proj2 rows_are_first) farthest) in Hout as ?%precedes_le;
        auto using last_in; lra.
  Qed.

  (** A nearest set has every row inside the edge, and none beyond it: either fault would give it
      the wrong length. *)
  Lemma nearest_is_inside_and_tied near : Nearest near ->
    Permutation near (tied near ++ inside close) /\ NoDup (tied near) /\ incl (tied near) (tied close).
  Proof.
    intros (Hlen & Hnear & Hincl & Hle)%nearest_by_members.
    assert (Hclose : incl near close).
    { intros a Ha. apply close_spec. split; [auto |]. apply Qnot_lt_le. intros Hfar.
      enough (length (a :: rows) <= length near)%nat by (simpl in *; lia). apply NoDup_incl_length.
      - constructor; [intros ?%rows_are_close%close_spec; lra | exact rows_distinct].
      - intros b [<- | [Hb ?]%rows_are_close%close_spec]; [easy |].
        destruct (in_dec Nat.eq_dec b near) as [| ?%(Hle a b Ha Hb)]; [easy | lra]. }
    split; [| split; [now apply NoDup_filter | intros i; rewrite !in_tied; intuition]].
    rewrite (tied_and_inside near) at 1. apply Permutation_app_head.
    apply NoDup_Permutation; try now apply NoDup_filter. intros b. rewrite !in_inside.
    split; intros [Hb Hinside]; (split; [| easy]); [auto |]. apply close_spec in Hb as [Hb _].
    destruct (in_dec Nat.eq_dec b near) as [| Hout]; [easy |]. pose proof few_inside.
    enough (length near <= length (inside close))%nat by lia. apply NoDup_incl_length; [easy |].
    intros a Ha. apply in_inside. specialize (Hle a b Ha Hb Hout). split; [auto | lra].
  Qed.

  Lemma inside_and_tied_is_nearest picked passed : Permutation (tied close) (picked ++ passed) ->
    length picked = (K - length (inside close))%nat -> Nearest (picked ++ inside close).
  Proof.
    intros Hsplit Hlen. pose proof few_inside.
    assert (Hall : Permutation close ((picked ++ inside close) ++ passed))
      by (rewrite (tied_and_inside close) at 1; rewrite Hsplit; rearrange).
    apply nearest_by_members. split; [rewrite app_length; lia |].
    split; [now apply Permutation_NoDup, no_dup_app in Hall |].
    split; [now intros a ?%(in_left_part _ _ _ _ Hall)%close_spec |].
    intros a b [_ Ha]%(in_left_part _ _ _ _ Hall)%close_spec Hb Hout.
    rewrite in_app_iff, in_inside, close_spec in Hout. apply Qnot_lt_le. intros ?. apply Hout.
    right. repeat split; [easy | lra..].
  Qed.

  Lemma always_wins_spec weight outcome : (forall i, 0 <= weight i) ->
    (forall i j, truth i == truth j -> weight i == weight j) ->
    always_wins key class_of weight close rows outcome = true <->
    forall near, Nearest near -> IsWeightedVote outcome (total_weight class_of weight near).
  Proof.
    intros Hsign Hsame. unfold always_wins. cbv zeta.
    change (totals class_of weight (inside close)) with (total_weight class_of weight (inside close)).
    assert (Hvote : forall picked, incl picked (tied close) ->
      IsWeightedVote outcome (total_weight class_of weight (picked ++ inside close)) <->
      IsWeightedVote outcome (fun c => with_seats (total_weight class_of weight (inside close))
                                         (weight farthest) c (count (map class_of picked) c))).
    { intros picked Hpicked. apply weighted_vote_ext. intros c. apply total_with_seats.
      intros i [[_ ?]%close_spec ?]%Hpicked%in_tied. apply Hsame. lra. }
    rewrite is_forced_outcome_spec; auto using total_nonnegative; [split | |].
    - intros H near Hnear. pose proof (proj1 (proj1 (nearest_by_members _) Hnear)) as Hlen.
      apply nearest_is_inside_and_tied in Hnear as (Hnear & Hdistinct & Hincl).
      rewrite (weighted_vote_ext _ _ _ (fun c => total_perm _ _ _ _ c Hnear)). apply Hvote, H; auto.
      split; [rewrite <- Hlen, (Permutation_length Hnear), map_length, app_length; lia |].
      destruct (the_rest _ _ Hdistinct Hincl) as [rest Hrest]. intros c.
      rewrite (count_perm _ _ c (Permutation_map class_of Hrest)), map_app, count_app. lia.
    - intros H chosen [Hlen [rest Hrest]%complete_bag]. symmetry in Hrest.
      apply Permutation_map_inv in Hrest as (both & E & Htied). symmetry in E.
      apply map_eq_app in E as (picked & passed & -> & <- & _). rewrite map_length in Hlen.
      apply Hvote; [intros i; now apply in_left_part with (1 := Htied) |].
      eauto using inside_and_tied_is_nearest.
    - intros c Hc. unfold distinct in Hc.
      rewrite nodup_In, (Permutation_map class_of (tied_and_inside close)), map_app, in_app_iff in Hc.
      split; [apply total_absent; tauto | rewrite count_pos in Hc; lia].
    - pose proof (NoDup_incl_length rows_distinct rows_are_close) as H.
      rewrite (Permutation_length (tied_and_inside close)), app_length in H.
      rewrite map_length. lia.
  Qed.

  (** If one nearest set has a row at distance 0, every nearest set has one. *)
  Lemma same_weights near i : (forall j, 0 <= truth j) -> Nearest near ->
    reciprocal_weight truth near i == reciprocal_weight key rows i.
  Proof.
    intros Hsign Hnear. unfold reciprocal_weight.
    assert (Htouch : forall a b, Nearest a -> Nearest b ->
      (exists j, In j a /\ truth j == 0) -> exists j, In j b /\ truth j == 0).
    { intros a b (_ & _ & Ha & _)%nearest_by_members (Hlen & _ & _ & Hle)%nearest_by_members.
      intros (j & Hj & Hzero). destruct (in_dec Nat.eq_dec j b) as [| Hout]; [eauto |].
      destruct b as [| h b]; [now destruct rows |]. exists h. split; [now left |].
      specialize (Hle h j (in_eq _ _) (Ha _ Hj) Hout). specialize (Hsign h). lra. }
    replace (existsb _ near) with (existsb (fun i => Qeq_bool (key i) 0) rows).
    - destruct (existsb _ rows); [| now rewrite key_is_true].
      now rewrite (Qeqb_comp _ _ (key_is_true i) 0 0).
    - apply eq_true_iff_eq. rewrite !existsb_exists. setoid_rewrite Qeq_bool_iff.
      setoid_rewrite key_is_true. split; apply Htouch; auto using first_rows_are_nearest.
  Qed.

  Lemma outcome_spec weight outcome determined (Gives : list nat -> Prop) :
    (forall i, 0 <= weight i) -> (forall i j, truth i == truth j -> weight i == weight j) ->
    (forall near, Nearest near ->
       Gives near <-> IsWeightedVote outcome (total_weight class_of weight near)) ->
    wins class_of weight rows outcome &&
      Bool.eqb determined (always_wins key class_of weight close rows outcome) = true <->
    Gives rows /\ (determined = true <-> forall near, Nearest near -> Gives near).
  Proof.
    intros Hsign Hsame Hgives.
    rewrite andb_true_iff, wins_spec, eqb_true_iff, eq_iff_eq_true, always_wins_spec by easy.
    rewrite (Hgives _ first_rows_are_nearest). apply and_iff_compat_l.
    split; intros ->; split; intros H near Hnear; apply (Hgives _ Hnear); auto.
  Qed.

  Lemma check_vote_spec m v : (has_rational_weights m = true -> forall i, 0 <= truth i) ->
    check_vote m key class_of close rows v = true <-> VoteHolds m truth class_of eligible rows v.
  Proof.
    intros Hsign. destruct v as [outcome determined counts | outcome determined |]; [| | easy];
      unfold check_vote, VoteHolds; cbv zeta; rewrite andb_true_iff.
    - rewrite (outcome_spec _ _ _ (fun near => IsVote outcome (map class_of near)));
        [| easy.. | intros; apply uniform_vote].
      apply and_iff_compat_l. rewrite forallb_forall. setoid_rewrite Z.eqb_eq. split; [| auto].
      intros H c. destruct (in_dec Nat.eq_dec c (map fst counts ++ map class_of rows)) as [| Hc]; [auto |].
      rewrite in_app_iff, (count_pos (map class_of rows)) in Hc. rewrite lookup_absent; [lia | tauto].
    - destruct (has_rational_weights m); [specialize (Hsign eq_refl) | easy].
      rewrite and_comm. apply and_iff_compat_r.
      apply (outcome_spec _ _ _ (fun near =>
        IsWeightedVote outcome (total_weight class_of (reciprocal_weight truth near) near))).
      + intros i. unfold reciprocal_weight. destruct (existsb _ rows); [now destruct (Qeq_bool _ _) |].
        apply Qinv_le_0_compat. now rewrite key_is_true.
      + intros i j E. rewrite <- !key_is_true in E. unfold reciprocal_weight.
        destruct (existsb _ rows); [now rewrite (Qeqb_comp _ _ E 0 0) | now rewrite E].
      + intros near Hnear. apply weighted_vote_ext. intros c. apply total_ext. auto using same_weights.
  Qed.
End Keys.
